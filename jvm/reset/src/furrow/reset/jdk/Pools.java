package furrow.reset.jdk;

import furrow.reset.Hook;
import java.util.Map;
import java.util.Timer;
import java.util.WeakHashMap;
import java.util.concurrent.ThreadPoolExecutor;

/**
 * Ends the executors and timers that a class made and left waiting, as the end of a JVM would. Tests
 * often forget them, and their threads would otherwise retire the JVM.
 */
final class Pools extends Hook {
    /** Weak, since a timer's thread ends by itself once the timer is out of reach. */
    private static final Map<Object, Boolean> MADE = new WeakHashMap<>();

    static void addHooks() {
        new Pools()
                .onReturn("java/util/concurrent/ThreadPoolExecutor", "<init>")
                .onReturn("java/util/Timer", "<init>");
    }

    @Override
    protected Object run(Object result, Object[] arguments) {
        if (JdkState.testsHaveBegun && !Origin.callerOutlivesReset()) {
            synchronized (MADE) {
                MADE.put(arguments[0], Boolean.TRUE);
            }
        }
        return result;
    }

    /** A task that is running is not interrupted. If it does not end soon, the JVM is retired. */
    static void end() {
        Object[] made;
        synchronized (MADE) {
            made = MADE.keySet().toArray();
            MADE.clear();
        }
        for (Object pool : made) {
            if (pool instanceof Timer) {
                ((Timer) pool).cancel();
            } else if (!((ThreadPoolExecutor) pool).isTerminated()) {
                ((ThreadPoolExecutor) pool).getQueue().clear();
                ((ThreadPoolExecutor) pool).shutdown();
            }
        }
    }
}
