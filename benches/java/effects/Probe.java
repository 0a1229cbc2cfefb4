import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.List;

/**
 * What traced classes call. It notes which sites a test reaches, and how the calls end that are
 * under way when the watched site is first reached.
 */
public final class Probe {
    private static final List<Call> STACK = new ArrayList<>();
    private static final Deque<String> OUTCOMES = new ArrayDeque<>();
    private static final BitSet REACHED = new BitSet();
    private static Thread traced;
    private static int watchedSite;
    /** The calls below this depth have been under way since before the watched site first ran. */
    private static int watchedDepth;
    private static long calls;
    private static long callsBeforeSite;

    private Probe() {}

    /** Traces the calling thread from now on. */
    static void start(int site) {
        STACK.clear();
        OUTCOMES.clear();
        REACHED.clear();
        traced = site < 0 ? null : Thread.currentThread();
        watchedSite = site;
        watchedDepth = 0;
        calls = 0;
        callsBeforeSite = -1;
    }

    /** The sites that were reached since this was last called. */
    static synchronized BitSet takeReached() {
        BitSet reached = (BitSet) REACHED.clone();
        REACHED.clear();
        return reached;
    }

    /** Negative if the site was not reached. */
    static long callsBeforeSite() {
        return callsBeforeSite;
    }

    /** From the outermost call to the innermost. */
    static Iterable<String> outcomes() {
        return OUTCOMES;
    }

    public static void reached(int site) {
        if (!REACHED.get(site)) {
            reachedFirst(site);
        }
    }

    private static synchronized void reachedFirst(int site) {
        REACHED.set(site);
        if (site == watchedSite && callsBeforeSite < 0) {
            callsBeforeSite = calls;
            // Where the traced thread is while another one gets here is a matter of chance.
            watchedDepth = Thread.currentThread() == traced ? STACK.size() : 0;
        }
    }

    /** Gives the depth that the method hands back when it ends. */
    public static int enter(Object receiver, String owner, String method, boolean callable) {
        if (Thread.currentThread() != traced || callsBeforeSite >= 0) {
            return Integer.MAX_VALUE;
        }
        calls++;
        STACK.add(new Call(receiver, owner, method, callable));
        return STACK.size() - 1;
    }

    public static void returned(Object value, int depth) {
        if (depth < watchedDepth) {
            String fields = Fingerprint.ofPrivateFields(STACK.get(depth).receiver);
            record(depth, Fingerprint.shallow(value), Fingerprint.deep(value), fields);
        }
        leave(depth);
    }

    public static void threw(Throwable thrown, int depth) {
        if (depth < watchedDepth) {
            record(depth, "throws " + thrown.getClass().getName(), "", "");
        }
        leave(depth);
    }

    private static void leave(int depth) {
        while (depth != Integer.MAX_VALUE && STACK.size() > depth) {
            STACK.remove(STACK.size() - 1);
        }
    }

    private static void record(int depth, String value, String contents, String fields) {
        Call call = STACK.get(depth);
        String subject = call.subject(depth == 0 ? null : STACK.get(depth - 1));
        String method = call.owner + "." + call.method;
        OUTCOMES.addFirst(String.join("\t", method, subject, value, contents, fields));
        watchedDepth = depth;
    }

    private static final class Call {
        final Object receiver;
        final String owner;
        final String method;
        final boolean callable;

        Call(Object receiver, String owner, String method, boolean callable) {
            this.receiver = receiver;
            this.owner = owner;
            this.method = method;
            this.callable = callable;
        }

        /** The class of the project whose result this call's outcome is, or nothing. */
        String subject(Call caller) {
            if (receiver == null) {
                return callable ? owner : "";
            }
            // An overridden method is not callable on the receiver, except through super.
            boolean overridden =
                    caller != null && caller.receiver == receiver && caller.method.equals(method);
            boolean counts = callable && !overridden && TracingLoader.defined(receiver.getClass());
            return counts ? receiver.getClass().getName() : "";
        }
    }
}
