<%@ page session="false" import="java.sql.*" %>
<%
Class.forName("org.h2.Driver");
try (Connection bank = DriverManager.getConnection("jdbc:h2:mem:bank;DB_CLOSE_DELAY=-1;DEFAULT_LOCK_TIMEOUT=120000")) {
    bank.createStatement().execute("CREATE TABLE account(id INT PRIMARY KEY, balance BIGINT) AS SELECT x, 100 FROM SYSTEM_RANGE(0, 999)");
}
%>
