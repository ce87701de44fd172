<%@ page session="false" import="java.util.stream.*" %>
<ul><% for (int item = 1; item <= 20; item++) { %><li><%= item %> costs <%= String.format("%.2f", item * 1.25) %></li><% } %></ul>
total <%= IntStream.rangeClosed(1, 20).sum() %>
