// flags: -XX:-RestrictContended
// modes: -Xmixed
// output: all apart

/** A flag decides how large a cell is, and the method that allocates one names none of its fields. */
public class PaddedCells {
    static class Cell {
        @jdk.internal.vm.annotation.Contended
        long value;
    }

    static Cell make() {
        return new Cell();
    }

    public static void main(String[] args) {
        Cell[] cells = new Cell[20_000];
        for (int i = 0; i < cells.length; i++) {
            cells[i] = make();
            cells[i].value = i;
        }
        for (int i = 0; i < cells.length; i++) Check.that(cells[i].value == i, "no cell overlaps another");
        System.out.println("all apart");
    }
}
