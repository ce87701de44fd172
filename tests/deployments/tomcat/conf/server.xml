<Server port="-1">
  <Listener className="org.apache.catalina.core.JreMemoryLeakPreventionListener"/>
  <Listener className="org.apache.catalina.core.ThreadLocalLeakPreventionListener"/>
  <Service name="Catalina">
    <Connector address="127.0.0.1" port="${http.port}"/>
    <Connector address="127.0.0.1" port="${https.port}" SSLEnabled="true">
      <SSLHostConfig><Certificate certificateKeystoreFile="conf/keystore" certificateKeystorePassword="changeit"/></SSLHostConfig>
    </Connector>
    <Engine name="Catalina" defaultHost="localhost"><Host name="localhost" appBase="webapps"/></Engine>
  </Service>
</Server>
