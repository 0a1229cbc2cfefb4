package furrow.reset.jdk;

import furrow.reset.Doubts;
import furrow.reset.Hook;
import furrow.reset.Internals;

/** A class that needs no reset keeps the assertion status that it first had, so none may change. */
final class AssertionStatus extends Hook {
    static void addHooks() {
        new AssertionStatus().onEntry("java/lang/ClassLoader", "setDefaultAssertionStatus(",
                "setPackageAssertionStatus(", "setClassAssertionStatus(", "clearAssertionStatus(");
    }

    @Override
    protected Object run(Object result, Object[] arguments) {
        if (JdkState.testsHaveBegun && arguments[0] == Origin.APPLICATION) {
            long offset = Internals.UNSAFE.objectFieldOffset(ClassLoader.class, "defaultAssertionStatus");
            boolean enables = Boolean.TRUE.equals(arguments[arguments.length - 1]);
            if (!enables || !Internals.UNSAFE.getBoolean(Origin.APPLICATION, offset)) {
                Doubts.distrust("changed which classes have assertions on");
            }
        }
        return result;
    }
}
