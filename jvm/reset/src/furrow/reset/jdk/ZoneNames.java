package furrow.reset.jdk;

import furrow.reset.Hook;
import java.util.Iterator;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Drops each locale's cached names of time zones. The JDK fills in missing names in place, from
 * other locales' names, so the result depends on which locales were asked for before.
 */
final class ZoneNames extends Hook {
    private static final String KEY_PREFIX = "TZN.";

    private static final Set<Object> USED = ConcurrentHashMap.newKeySet();

    static void addHooks() {
        new ZoneNames().onEntry("sun/util/locale/provider/LocaleResources", "getTimeZoneNames(");
    }

    @Override
    protected Object run(Object result, Object[] arguments) {
        if (!USED.contains(arguments[0])) {
            USED.add(arguments[0]);
        }
        return result;
    }

    static void restore() {
        if (USED.isEmpty()) {
            return;
        }
        for (Object resources : USED) {
            for (Iterator<?> keys = ((Map<?, ?>) Slot.read(resources, "cache")).keySet().iterator(); keys.hasNext(); ) {
                if (((String) keys.next()).startsWith(KEY_PREFIX)) {
                    keys.remove();
                }
            }
        }
        USED.clear();
    }
}
