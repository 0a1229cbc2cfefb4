package furrow.reset;

/** Where any part of the reset says that it cannot vouch for this JVM. The first reason is kept. */
public final class Doubts {
    private static volatile String retirement;
    private static volatile String distrust;

    private Doubts() {}

    /** The running class is unaffected, but no other may follow it. Reads like "left a socket open". */
    public static void retire(String reason) {
        if (retirement == null) {
            retirement = reason;
        }
    }

    /** The running class may not see what a fresh JVM would show it, so it must run again in one. */
    public static void distrust(String reason) {
        if (distrust == null) {
            distrust = reason;
        }
    }

    static String retirement() {
        return retirement;
    }

    static String distrust() {
        return distrust;
    }
}
