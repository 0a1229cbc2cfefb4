package furrow.reset.jdk;

import furrow.reset.Callers;
import furrow.reset.Doubts;
import furrow.reset.Hook;

/** Retires the JVM when a method is called whose effect cannot be undone. */
final class Tripwire extends Hook {
    private final String reason;
    private final boolean sharedWithJdk;

    /**
     * {@code sharedWithJdk} marks an instance method that the JDK uses to set up its own objects,
     * and that applications use on theirs. Only an application's call on the JDK's object counts.
     */
    Tripwire(String reason, boolean sharedWithJdk) {
        this.reason = reason;
        this.sharedWithJdk = sharedWithJdk;
    }

    @Override
    protected Object run(Object result, Object[] arguments) {
        if (!sharedWithJdk || Callers.isJdk(arguments[0].getClass()) && !Origin.callerIsJdk()) {
            Doubts.retire(reason);
        }
        return result;
    }
}
