<%@ page session="false" import="java.sql.*, java.util.concurrent.ThreadLocalRandom" %>
<%
// Moves money between two accounts in a transaction. The total never changes.
try (Connection bank = DriverManager.getConnection("jdbc:h2:mem:bank")) {
    int from = ThreadLocalRandom.current().nextInt(999), to = ThreadLocalRandom.current().nextInt(from + 1, 1000);
    bank.setAutoCommit(false);
    try (PreparedStatement move = bank.prepareStatement("UPDATE account SET balance = balance + ? WHERE id = ?")) {
        for (int[] change : new int[][] {{-7, from}, {7, to}}) {
            move.setInt(1, change[0]);
            move.setInt(2, change[1]);
            move.executeUpdate();
        }
    }
    bank.commit();
    try (ResultSet total = bank.createStatement().executeQuery("SELECT SUM(balance) FROM account")) {
        total.next();
        out.print("total " + total.getLong(1));
    }
}
%>
