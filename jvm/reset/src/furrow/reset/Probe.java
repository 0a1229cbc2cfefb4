package furrow.reset;

import jdk.internal.vm.annotation.ForceInline;
import jdk.internal.vm.annotation.Hidden;

/** What each method of the project calls first. Methods go by the numbers that the agent gave them. */
public final class Probe {
    /** The agent stops handing out numbers at its length. */
    static final byte[] HITS = new byte[1 << 18];

    /** How many the agent has handed out. Guarded by the channel to it. */
    static int count;

    private Probe() {}

    /** Writing only once keeps threads from fighting over the cache line. */
    @Hidden
    @ForceInline
    public static void hit(int number) {
        if (HITS[number] == 0) {
            HITS[number] = 1;
        }
    }
}
