// modes: -Xmixed
// flags: -Xbatch -XX:CompileThreshold=20 -Xmn2m
// flags: -Xbatch -XX:CompileThreshold=20 -Xmn2m -XX:DeoptimizeEvery=97 -XX:CollectEvery=3

import java.util.Arrays;

/** Objects that are allocated late, without barriers or without zeroing hold what they should. */
public class NewObjects {
    static class Link implements Cloneable {
        final int value;
        final Link next;

        Link(int value, Link next) {
            this.value = value;
            this.next = next;
        }

        Link copy() throws CloneNotSupportedException {
            return (Link) super.clone();
        }
    }

    static final class Named extends Link {
        final String name;

        Named(int value, String name) {
            super(value, null);
            this.name = name;
        }
    }

    static Object sink;

    /** Its rare cases deoptimise the callers while their objects wait for the arguments. */
    static int argument(int round) {
        if (round % 1000 == 998) throw new IllegalStateException();
        return round % 1000 == 999 ? -round : round;
    }

    static Link nested(int round) {
        return new Link(1, new Link(argument(round), round % 2 == 0 ? new Link(3, null) : new Named(3, "odd")));
    }

    /** The unconstructed object stays on the operand stack around a loop. */
    static Link aroundALoop(int count) {
        return new Link(switch (count) {
            case 0 -> 0;
            default -> {
                int sum = 0;
                for (int i = 0; i < count; i++) sum += i;
                yield sum;
            }
        }, null);
    }

    static void checkCopies(int round) {
        byte[] bytes = new byte[round % 70];
        Arrays.fill(bytes, (byte) -1);
        int start = Math.min(round % 3, bytes.length);
        byte[] longer = Arrays.copyOfRange(bytes, start, start + round % 151);
        for (int i = 0; i < longer.length; i++) Check.equal(start + i < bytes.length ? -1 : 0, longer[i]);
        Object[] objects = {bytes, longer};
        Object[] more = new Object[2 + round % 30];
        System.arraycopy(objects, 0, more, 0, round % 3);
        sink = more;
        for (int i = 0; i < more.length; i++) Check.equal(i < round % 3 ? objects[i] : null, more[i]);
    }

    static int[] overrun(int[] values, int count) {
        int[] copy = new int[values.length];
        try {
            System.arraycopy(values, 0, copy, 0, count);
        } catch (IndexOutOfBoundsException refused) {
            return copy;
        }
        return copy;
    }

    public static void main(String[] args) throws Exception {
        int[] ones = new int[50];
        Arrays.fill(ones, 1);
        for (int round = 0; round < 3000; round++) {
            int now = round;
            if (round % 1000 == 998) {
                Check.raises(IllegalStateException.class, () -> nested(now));
                continue;
            }
            Link link = nested(round);
            Link last = link.next.next.copy();
            Check.equal(argument(round) + 4, link.value + link.next.value + last.value);
            Check.equal(round % 2 == 0 ? null : "odd", last instanceof Named named ? named.name : null);
            Check.equal(round % 9 * (round % 9 - 1) / 2, aroundALoop(round % 9).value);
            checkCopies(round);
            int count = round % 1000 == 900 ? 51 : round % 50;
            Check.equal(count > 50 ? 0 : count, Arrays.stream(overrun(ones, count)).sum());
        }
    }
}
