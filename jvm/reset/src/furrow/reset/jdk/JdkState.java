package furrow.reset.jdk;

/** The JDK's own process-wide state. Every method is called on the thread that runs the tests. */
public final class JdkState {
    /** Until then, what other agents do is a part of the state to go back to. */
    static volatile boolean testsHaveBegun;

    private JdkState() {}

    /**
     * Adds hooks. They take effect soon after this returns, before {@link #remember}. {@code loaded}
     * is {@code Instrumentation.getAllLoadedClasses()}: those classes are read in place, not hooked.
     */
    public static void addHooks(Class<?>[] loaded) {
        Origin.initialize();
        Inventory inventory = new Inventory(loaded);
        inventory.addHooks();
        PropertyWatch.addHooks(inventory);
        ReflectedStatics.addHooks();
        ServiceProviders.addHooks();
        Threads.addHooks();
        Handles.addHooks();
        Logging.addHooks();
        Linkage.addHooks();
        AssertionStatus.addHooks();
        ZoneNames.addHooks();
        Pools.addHooks();
    }

    /** Notes the state to go back to. The runner has set its properties and streams by now. */
    public static void remember() {
        Fields.remember();
        Threads.remember();
        Handles.remember();
        Exit.remember();
        Linkage.remember();
        PropertyWatch.start();
        testsHaveBegun = true;
    }

    /** Does what the end of a JVM would do. The class's statics and output capture are still live. */
    public static void endClass() {
        Thread.interrupted();
        Exit.perform();
        Logging.closeHandlers();
        Pools.end();
        if (Threads.awaitIdle()) {
            Handles.close();
        }
        PropertyWatch.stop();
        Linkage.check();
    }

    /** Puts the state back, or tells {@code Doubts} why it cannot. */
    public static void restore() {
        Fields.restore();
        Logging.restore();
        ZoneNames.restore();
        Threads.restore();
        PropertyWatch.start();
    }
}
