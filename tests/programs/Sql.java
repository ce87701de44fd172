import java.sql.*;
import java.util.Random;

/** Loads, updates, rolls back and queries a table in the database that the argument names. */
public class Sql {
    public static void main(String[] args) throws SQLException {
        try (Connection connection = DriverManager.getConnection(args[0]); Statement sql = connection.createStatement()) {
            sql.execute("create table sale (id int primary key, shop varchar(9), cents int)");
            connection.setAutoCommit(false);
            Random random = new Random(1);
            try (PreparedStatement insert = connection.prepareStatement("insert into sale values (?, ?, ?)")) {
                for (int id = 0; id < 20_000; id++) {
                    insert.setInt(1, id);
                    insert.setString(2, "shop" + random.nextInt(6));
                    insert.setInt(3, random.nextInt(10_000));
                    insert.executeUpdate();
                }
            }
            sql.execute("update sale set cents = cents * 2 where cents < 500");
            connection.commit();
            sql.execute("delete from sale where id > 100");
            connection.rollback();
            ResultSet rows = sql.executeQuery("select a.shop, count(*), sum(b.cents) from sale a "
                    + "join sale b on b.id = a.cents group by a.shop order by a.shop");
            while (rows.next()) {
                System.out.println(rows.getString(1) + " " + rows.getInt(2) + " " + rows.getLong(3));
            }
            connection.commit();
        }
    }
}
