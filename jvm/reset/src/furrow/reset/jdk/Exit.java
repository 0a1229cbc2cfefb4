package furrow.reset.jdk;

import furrow.reset.Callers;
import furrow.reset.Doubts;
import furrow.reset.Internals;
import java.io.File;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;

/** Does for one class what the JVM does as it exits: runs its shutdown hooks and deletes its files. */
final class Exit {
    private static final long HOOK_LIMIT_MILLIS = 1000;
    /** As long as Surefire waits for a JVM to exit. */
    private static final long EXIT_LIMIT_MILLIS = 30_000;

    private static final Class<?> HOOKS = Origin.jdkClass("java.lang.ApplicationShutdownHooks");
    private static final Class<?> DELETIONS = Origin.jdkClass("java.io.DeleteOnExitHook");

    private static SecurityManager originalManager;
    private static List<Thread> originalHooks;
    private static int originalDeletions;

    private Exit() {}

    static void remember() {
        originalManager = System.getSecurityManager();
        originalHooks = hooks();
        originalDeletions = deletions().size();
    }

    static void perform() {
        // A test's security manager would be asked about all that follows.
        if (System.getSecurityManager() != originalManager) {
            Internals.set(System.class, System.class, "security", originalManager);
        }
        runHooks();
        deleteFiles();
    }

    private static List<Thread> takeAddedHooks() {
        List<Thread> added = new ArrayList<>();
        for (Thread hook : hooks()) {
            // The JDK's own subclasses, such as the one of java.util.logging, serve later classes too.
            boolean ofJdk = hook.getClass() != Thread.class && Callers.isJdk(hook.getClass());
            if (!ofJdk && !originalHooks.contains(hook) && Runtime.getRuntime().removeShutdownHook(hook)) {
                added.add(hook);
            }
        }
        return added;
    }

    private static void runHooks() {
        List<Thread> added = takeAddedHooks();
        if (added.isEmpty()) {
            return;
        }
        for (Thread hook : added) {
            try {
                hook.start();
            } catch (IllegalThreadStateException alreadyStarted) {
                // An exit passes over it too.
            }
        }
        if (join(added, HOOK_LIMIT_MILLIS)) {
            // An exit refuses the hooks that hooks add.
            takeAddedHooks();
        } else {
            Doubts.retire("left a shutdown hook that takes more than a second");
            Runtime.getRuntime().addShutdownHook(new Waiter(added));
        }
    }

    /** Whether all the threads ended in time. */
    static boolean join(List<Thread> threads, long limitMillis) {
        long start = System.nanoTime();
        for (Thread thread : threads) {
            while (thread.isAlive()) {
                long left = limitMillis - (System.nanoTime() - start) / 1_000_000;
                if (left <= 0) {
                    return false;
                }
                try {
                    thread.join(left);
                } catch (InterruptedException byHook) {
                    // Hooks often interrupt the main thread, to make it stop working.
                }
            }
        }
        return true;
    }

    private static void deleteFiles() {
        synchronized (DELETIONS) {
            Collection<String> listed = deletions();
            if (listed.size() == originalDeletions) {
                return;
            }
            String[] paths = listed.toArray(new String[0]);
            // Last first, so that a folder is empty by its turn.
            for (int i = paths.length - 1; i >= originalDeletions; i--) {
                new File(paths[i]).delete();
                listed.remove(paths[i]);
            }
        }
    }

    @SuppressWarnings("unchecked")
    private static List<Thread> hooks() {
        synchronized (HOOKS) {
            Map<Thread, Thread> hooks = (Map<Thread, Thread>) Internals.get(HOOKS, HOOKS, "hooks");
            return hooks == null ? new ArrayList<Thread>() : new ArrayList<>(hooks.keySet());
        }
    }

    @SuppressWarnings("unchecked")
    private static Collection<String> deletions() {
        Collection<String> files = (Collection<String>) Internals.get(DELETIONS, DELETIONS, "files");
        return files == null ? new ArrayList<String>() : files;
    }

    /** Makes the real exit wait for hooks that were started early. */
    private static final class Waiter extends Thread {
        private final List<Thread> hooks;

        Waiter(List<Thread> hooks) {
            super("furrow-exit");
            this.hooks = hooks;
        }

        @Override
        public void run() {
            Exit.join(hooks, EXIT_LIMIT_MILLIS);
        }
    }
}
