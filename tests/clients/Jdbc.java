// Usage: Jdbc.java URL TOKEN. Prints what PostgreSQL's JDBC driver sees of Tarn's endpoint.
import java.sql.*;

public class Jdbc {
    static void print(String what, ResultSet rows, String... columns) throws SQLException {
        while (rows.next()) {
            StringBuilder line = new StringBuilder(what);
            for (String column : columns)
                line.append('|').append(rows.getString(column));
            System.out.println(line);
        }
    }

    static void describe(DatabaseMetaData m) throws SQLException {
        print("schema", m.getSchemas(), "TABLE_SCHEM");
        print("catalog", m.getCatalogs(), "TABLE_CAT");
        print("table", m.getTables(null, "shop%", "%", new String[] {"TABLE"}), "TABLE_NAME", "REMARKS");
        print("escaped", m.getTables(null, null, "order\\_lines", null), "TABLE_SCHEM");
        print("column", m.getColumns(null, "shop", "kinds", "%"), "COLUMN_NAME", "TYPE_NAME");
        print("detail", m.getColumns(null, "shop", "kinds", "price"), "COLUMN_SIZE", "DECIMAL_DIGITS", "IS_NULLABLE");
        print("detail", m.getColumns(null, "shop", "kinds", "name"), "REMARKS", "IS_NULLABLE");
        print("key", m.getPrimaryKeys(null, "shop", "kinds"), "COLUMN_NAME", "KEY_SEQ");
        print("index", m.getIndexInfo(null, "shop", "kinds", false, false), "COLUMN_NAME", "ASC_OR_DESC");
        print("best", m.getBestRowIdentifier(null, "shop", "kinds", 0, true), "COLUMN_NAME");
        print("grant", m.getTablePrivileges(null, "shop", "kinds"), "PRIVILEGE");
        print("foreign", m.getImportedKeys(null, "shop", "kinds"), "FK_NAME");
        print("function", m.getFunctions(null, "shop", "%"), "FUNCTION_NAME");
        print("type", m.getTypeInfo(), "TYPE_NAME");
        System.out.println("keywords|" + m.getSQLKeywords().contains("qualify"));
    }

    // From its fifth run on, the driver names the statement and asks for binary results.
    static void read(Connection c) throws SQLException {
        PreparedStatement query = c.prepareStatement("select * from shop.kinds where day = ? and price < ? and seen > ?");
        query.setFetchSize(1);
        for (int run = 0; run < 7; run++) {
            query.setDate(1, Date.valueOf("2026-01-31"));
            query.setBigDecimal(2, new java.math.BigDecimal("0.001"));
            query.setTimestamp(3, new Timestamp(0));
            for (ResultSet rows = query.executeQuery(); rows.next();) {
                StringBuilder line = new StringBuilder("row");
                for (int i = 1; i < rows.getMetaData().getColumnCount(); i++) {
                    Object cell = rows.getObject(i);
                    line.append('|').append(cell instanceof byte[] bytes ? java.util.Arrays.toString(bytes) : cell);
                }
                System.out.println(line + "|" + rows.getString("scan").contains("digest"));
            }
        }
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection c = DriverManager.getConnection(arguments[0], "ann", arguments[1])) {
            describe(c.getMetaData());
            c.setReadOnly(true);
            c.setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED);
            c.setAutoCommit(false);
            read(c);
            c.commit();
            System.out.println("session|" + c.getSchema() + "|" + c.isValid(10));
        }
    }
}
