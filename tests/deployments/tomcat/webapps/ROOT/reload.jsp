<%@ page session="false" import="java.lang.management.*, javax.management.*" %>
<%
ObjectName shop = new ObjectName("Catalina:j2eeType=WebModule,name=//localhost/shop,J2EEApplication=none,J2EEServer=none");
ManagementFactory.getPlatformMBeanServer().invoke(shop, "reload", null, null);
%>
