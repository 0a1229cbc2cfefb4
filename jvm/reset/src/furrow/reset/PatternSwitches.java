package furrow.reset;

import java.lang.invoke.CallSite;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.util.ArrayList;
import java.util.List;

/** Links a pattern switch again after a reset, since it keeps the enum constants of its labels. */
final class PatternSwitches extends Hook {
    private static final String BOOTSTRAPS = "java/lang/runtime/SwitchBootstraps";

    /** The bootstrap method overwrites its arguments, so they are noted on the way in. */
    private static final ThreadLocal<Object[]> ARGUMENTS = new ThreadLocal<>();

    private static final List<Site> LINKED = new ArrayList<>();

    /** Null for the hook on entry. */
    private final String bootstrap;

    private PatternSwitches(String bootstrap) {
        this.bootstrap = bootstrap;
    }

    static void addHooks() {
        new PatternSwitches(null).onEntry(BOOTSTRAPS, "enumSwitch(", "typeSwitch(");
        new PatternSwitches("enumSwitch").onReturn(BOOTSTRAPS, "enumSwitch(");
        new PatternSwitches("typeSwitch").onReturn(BOOTSTRAPS, "typeSwitch(");
    }

    static void unlinkAll() {
        synchronized (LINKED) {
            for (Site site : LINKED) {
                site.setTarget(site.unlinked);
            }
            LINKED.clear();
        }
    }

    @Override
    protected Object run(Object result, Object[] arguments) throws ReflectiveOperationException {
        if (bootstrap == null) {
            ARGUMENTS.set(arguments);
            return null;
        }
        Object[] original = ARGUMENTS.get();
        if (!bootstrap.equals("enumSwitch") && !namesAConstant((Object[]) original[3])) {
            return result;
        }
        Site site = new Site(((CallSite) result).getTarget(), bootstrap, original);
        synchronized (LINKED) {
            LINKED.add(site);
        }
        return site;
    }

    private static boolean namesAConstant(Object[] labels) {
        for (Object label : labels) {
            if (label.getClass().getName().equals("java.lang.Enum$EnumDesc")) {
                return true;
            }
        }
        return false;
    }

    private static final class Site extends MutableCallSite {
        private final String bootstrap;
        private final Object[] arguments;
        final MethodHandle unlinked;

        Site(MethodHandle target, String bootstrap, Object[] arguments) throws ReflectiveOperationException {
            super(target);
            this.bootstrap = bootstrap;
            this.arguments = arguments;
            MethodHandle link = Internals.LOOKUP.bind(this, "link", MethodType.methodType(MethodHandle.class));
            unlinked = MethodHandles.foldArguments(MethodHandles.exactInvoker(type()), link);
        }

        MethodHandle link() throws ReflectiveOperationException {
            Site fresh = (Site) Class.forName(BOOTSTRAPS.replace('/', '.'))
                    .getMethod(bootstrap, MethodHandles.Lookup.class, String.class, MethodType.class, Object[].class)
                    .invoke(null, arguments);
            synchronized (LINKED) {
                LINKED.set(LINKED.indexOf(fresh), this);
                setTarget(fresh.getTarget());
            }
            return fresh.getTarget();
        }
    }
}
