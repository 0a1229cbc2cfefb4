package furrow.reset;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;

/** Clears what a test class leaves in Mockito, which stays initialized. */
final class Mocks extends Hook {
    private static final String INTERNAL = "org/mockito/internal/";

    /** Static and construction mocks last until they are closed. */
    private static final List<Object> SCOPED = new ArrayList<>();

    private static volatile boolean used;

    private final boolean isScoped;

    private Mocks(boolean isScoped) {
        this.isScoped = isScoped;
    }

    static void addHooks() {
        new Mocks(false).onEntry(INTERNAL + "util/MockUtil", "create");
        new Mocks(true)
                .onReturn(INTERNAL + "MockedStaticImpl", "<init>")
                .onReturn(INTERNAL + "MockedConstructionImpl", "<init>");
    }

    @Override
    protected Object run(Object result, Object[] arguments) {
        used = true;
        if (isScoped && arguments[0].getClass().getClassLoader() == Registry.LOADER) {
            synchronized (SCOPED) {
                SCOPED.add(arguments[0]);
            }
        }
        return null;
    }

    static void clear() {
        if (!used) {
            return;
        }
        used = false;
        try {
            synchronized (SCOPED) {
                for (Object mock : SCOPED) {
                    method("ScopedMock", "closeOnDemand").invoke(mock);
                }
                SCOPED.clear();
            }
            method("MockitoFramework", "clearInlineMocks").invoke(method("Mockito", "framework").invoke(null));
        } catch (ClassNotFoundException | NoSuchMethodException nothingToClear) {
            // Before 2.25 Mockito keeps only weak references, and another loader's copy goes with it.
        } catch (ReflectiveOperationException failed) {
            Doubts.retire("left mocks that could not be cleared");
        }
    }

    private static Method method(String type, String name) throws ClassNotFoundException, NoSuchMethodException {
        return Class.forName("org.mockito." + type, false, Registry.LOADER).getMethod(name);
    }
}
