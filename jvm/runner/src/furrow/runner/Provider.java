package furrow.runner;

/** Drives one test framework. Only the chosen one is linked, so the others' jars may be absent. */
interface Provider {
    /** Reports nothing for a class without tests. The class is not yet initialized. */
    void run(Class<?> type, Selection selection) throws Exception;

    static Provider named(Setup setup, Events events) {
        switch (setup.provider) {
            case "junit3":
                return new Junit3Provider(events);
            case "junit4":
                return new Junit4Provider(setup, events);
            default:
                return new PlatformProvider(setup, events);
        }
    }
}
