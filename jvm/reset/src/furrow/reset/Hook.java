package furrow.reset;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import jdk.internal.vm.annotation.Hidden;

/**
 * Code that runs on entry to, or on return from, a method of the JDK or of a library that is kept
 * initialized.
 *
 * <p>Hooks are added before the first test class runs. A class that is already loaded by then must
 * be retransformed, which costs a millisecond or more. One that loads later costs almost nothing.
 *
 * <p>A method is named by the start of its name and descriptor: {@code "forName("} is every
 * overload, and {@code "<clinit>"} the static initializer. A name that matches nothing is ignored,
 * since JDKs differ. Native methods cannot be hooked, and constructors only on return.
 */
public abstract class Hook {
    private static final Map<String, List<Site>> SITES = new ConcurrentHashMap<>();
    private static volatile Hook[] all = new Hook[0];

    /**
     * Called with the receiver, if there is one, and then the arguments, boxed. On return, what this
     * gives back replaces the method's result; on entry and for void methods it is ignored.
     */
    protected abstract Object run(Object result, Object[] arguments) throws Throwable;

    /** {@code owner} is an internal name, such as {@code java/lang/Class}. */
    public final Hook onEntry(String owner, String... methods) {
        return add(owner, methods, false);
    }

    /** Does not run when the method throws. */
    public final Hook onReturn(String owner, String... methods) {
        return add(owner, methods, true);
    }

    /** What a hooked method calls. */
    @Hidden
    public static Object fire(Object result, int hook, Object[] arguments) throws Throwable {
        return all[hook].run(result, arguments);
    }

    static Set<String> owners() {
        return SITES.keySet();
    }

    static List<Site> sitesIn(String owner) {
        List<Site> sites = SITES.get(owner);
        return sites == null ? Collections.<Site>emptyList() : sites;
    }

    private Hook add(String owner, String[] methods, boolean onReturn) {
        int id = all.length;
        Hook[] grown = Arrays.copyOf(all, id + 1);
        grown[id] = this;
        all = grown;
        List<Site> sites = new ArrayList<>(sitesIn(owner));
        for (String method : methods) {
            sites.add(new Site(id, method, onReturn));
        }
        SITES.put(owner, sites);
        return this;
    }

    static final class Site {
        final int hook;
        final String method;
        final boolean onReturn;

        Site(int hook, String method, boolean onReturn) {
            this.hook = hook;
            this.method = method;
            this.onReturn = onReturn;
        }
    }
}
