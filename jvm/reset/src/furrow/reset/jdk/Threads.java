package furrow.reset.jdk;

import static furrow.reset.Internals.UNSAFE;

import furrow.reset.Callers;
import furrow.reset.Doubts;
import furrow.reset.Hook;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.locks.LockSupport;

/** Checks that a class left nothing running, and restores the threads that the next one will use. */
final class Threads extends Hook {
    /** How long the threads of a pool that was shut down get to end. */
    private static final long GRACE_NANOS = 20_000_000;

    private static final long POLL_NANOS = 100_000;

    /** Threads that the JDK starts on first need, and that hold nothing of the class that needed them. */
    private static final String[] SERVICES = {
        "process reaper", "Attach Listener", "Keep-Alive-", "Cleaner-", "Java2D Disposer", "VirtualThread-un",
        "Read-Poller", "Write-Poller", "Read-Updater", "Write-Updater", "MasterPoller", "SubPoller",
    };

    private static final long LOCALS = UNSAFE.objectFieldOffset(Thread.class, "threadLocals");
    private static final long INHERITABLE = UNSAFE.objectFieldOffset(Thread.class, "inheritableThreadLocals");
    private static final long HANDLER = UNSAFE.objectFieldOffset(Thread.class, "uncaughtExceptionHandler");

    /** The main thread and the workers of the common pool. */
    private static final List<Reused> REUSED = new ArrayList<>();

    private static final ThreadGroup MAIN_GROUP = Thread.currentThread().getThreadGroup();
    private static Thread[] original;

    static void addHooks() {
        new Threads().onEntry("java/util/concurrent/ForkJoinWorkerThread", "run(");
    }

    @Override
    protected Object run(Object result, Object[] arguments) {
        ForkJoinWorkerThread worker = (ForkJoinWorkerThread) arguments[0];
        ThreadGroup group = worker.getThreadGroup();
        boolean inGroupOfTest = group != MAIN_GROUP && MAIN_GROUP.parentOf(group);
        if (worker.getPool() == ForkJoinPool.commonPool() && Callers.isJdk(worker.getClass()) && !inGroupOfTest) {
            reuse(worker);
        }
        return result;
    }

    static void remember() {
        original = all();
        reuse(Thread.currentThread());
        String subgroups = Inventory.RELEASE >= 19 ? " nweaks:I weaks*" : "";
        new Fields(null, "maxPriority:I daemon:Z ngroups:I groups*" + subgroups, null).save(MAIN_GROUP);
    }

    /** Waits briefly if anything is still running, and retires the JVM unless it stops. */
    static boolean awaitIdle() {
        long start = System.nanoTime();
        for (String activity; (activity = activity()) != null; LockSupport.parkNanos(POLL_NANOS)) {
            if (System.nanoTime() - start > GRACE_NANOS) {
                Doubts.retire(activity);
                return false;
            }
        }
        return true;
    }

    static synchronized void restore() {
        for (int i = REUSED.size() - 1; i >= 0; i--) {
            if (REUSED.get(i).thread.isAlive()) {
                REUSED.get(i).restore();
            } else {
                REUSED.remove(i);
            }
        }
        Thread.interrupted();
        // Uses up any permit, which would end the next class's first park at once.
        LockSupport.unpark(Thread.currentThread());
        LockSupport.parkNanos(1);
    }

    /** Whether this is one of the JDK's helpers. The group tells it from a test's thread of that name. */
    static boolean isService(Thread thread) {
        return !MAIN_GROUP.parentOf(thread.getThreadGroup()) && Callers.startsWithAny(thread.getName(), SERVICES);
    }

    private static synchronized void reuse(Thread thread) {
        REUSED.add(new Reused(thread));
    }

    private static synchronized boolean isReused(Thread thread) {
        for (Reused reused : REUSED) {
            if (reused.thread == thread) {
                return true;
            }
        }
        return false;
    }

    /** Names something that is still running, or gives null. */
    private static String activity() {
        for (Thread thread : all()) {
            if (!isOriginal(thread) && !isIdle(thread)) {
                return isReused(thread)
                        ? "left a task in the common pool"
                        : "left the thread " + thread.getName() + " running";
            }
        }
        return Handles.activity();
    }

    private static boolean isOriginal(Thread thread) {
        for (Thread known : original) {
            if (known == thread) {
                return true;
            }
        }
        return false;
    }

    private static boolean isIdle(Thread thread) {
        if (isReused(thread)) {
            return ForkJoinPool.commonPool().isQuiescent();
        } else if (thread.getName().equals("CompletableFutureDelayScheduler")) {
            Class<?> owner = Origin.jdkClass("java.util.concurrent.CompletableFuture$Delayer");
            ThreadPoolExecutor delayer = (ThreadPoolExecutor) Slot.read(owner, "delayer");
            return delayer != null && delayer.getQueue().isEmpty() && delayer.getActiveCount() == 0;
        }
        switch (thread.getClass().getName()) {
            case "jdk.internal.misc.CarrierThread":
                // The virtual threads that it carries are checked one by one.
                return true;
            case "java.util.concurrent.DelayScheduler":
                // With a task to wait for, its wait is timed.
                return Slot.read(thread, "pending") == null && thread.getState() == Thread.State.WAITING;
            default:
                return isService(thread);
        }
    }

    private static Thread[] all() {
        ThreadGroup root = MAIN_GROUP;
        while (root.getParent() != null) {
            root = root.getParent();
        }
        for (int room = 32; ; room *= 4) {
            Thread[] threads = new Thread[room];
            int count = root.enumerate(threads);
            if (count < room) {
                return Arrays.copyOf(threads, count);
            }
        }
    }

    /** A thread that serves one class after another, as it was before the first. */
    private static final class Reused {
        final Thread thread;
        private final String name;
        private final int priority;
        private final ClassLoader contextLoader;
        private final Object handler;

        Reused(Thread thread) {
            this.thread = thread;
            name = thread.getName();
            priority = thread.getPriority();
            contextLoader = thread.getContextClassLoader();
            handler = UNSAFE.getReference(thread, HANDLER);
        }

        void restore() {
            if (!thread.getName().equals(name)) {
                thread.setName(name);
            }
            if (thread.getPriority() != priority) {
                thread.setPriority(priority);
            }
            if (thread.getContextClassLoader() != contextLoader) {
                thread.setContextClassLoader(contextLoader);
            }
            UNSAFE.putReference(thread, HANDLER, handler);
            UNSAFE.putReference(thread, INHERITABLE, null);
            Object locals = UNSAFE.getReference(thread, LOCALS);
            if (locals != null) {
                clearLocals((Object[]) Slot.read(locals, "table"));
            }
        }

        /** Spares the JDK's own subclasses of {@code ThreadLocal}, whose values own native memory. */
        private static void clearLocals(Object[] entries) {
            for (Object entry : entries) {
                Object key = entry == null ? null : ((Reference<?>) entry).get();
                Class<?> type = key == null ? null : key.getClass();
                if (type != null && (!Callers.isJdk(type) || type.getName().startsWith("java.lang."))) {
                    ((Reference<?>) entry).clear();
                    UNSAFE.putReference(entry, Slot.offsetOf(entry, "value"), null);
                }
            }
        }
    }
}
