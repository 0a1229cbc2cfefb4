package furrow.reset;

import furrow.reset.jdk.JdkState;
import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The Java agent that observes a JVM and makes it resettable, and what the runner calls around each test class. */
public final class Reset {
    private static Transformer transformer;

    private Reset() {}

    /** The options, between commas, are the two pipes to the agent's class service and whether to reset. */
    public static void premain(String options, Instrumentation instrumentation)
            throws IOException, ReflectiveOperationException, UnmodifiableClassException {
        exportUnsafe(instrumentation);
        if (System.getProperty("java.system.class.loader") != null) {
            Doubts.distrust("the JVM has a system class loader of its own");
        }
        String[] words = options.split(",");
        transformer = new Transformer(words[0], words[1]);
        Observation.start(transformer);
        if (Boolean.parseBoolean(words[2])) {
            Triggers.addHooks();
            Finals.addHooks();
            AnnotationEnums.addHooks();
            PatternSwitches.addHooks();
            Mocks.addHooks();
            JdkState.addHooks(instrumentation.getAllLoadedClasses());
        }
        // As a retransformer it comes after JaCoCo, which must see the classes as they were built.
        instrumentation.addTransformer(transformer, true);
        instrumentation.retransformClasses(loadedHookOwners(instrumentation));
    }

    /** Notes the state that each test class is to find. */
    public static void remember() {
        JdkState.remember();
    }

    /** Ends a test class as an exit would. Its output should still be captured. */
    public static void endClass() {
        try {
            JdkState.endClass();
        } catch (RuntimeException | Error failed) {
            Doubts.retire("ending the class failed with " + failed);
        }
    }

    /** Makes the JVM look fresh, unless {@link #retirement} or {@link #distrust} then says why not. */
    public static void reset() {
        try {
            Mocks.clear();
            Registry.resetUsed();
            PatternSwitches.unlinkAll();
            JdkState.restore();
        } catch (RuntimeException | Error failed) {
            Doubts.retire("the reset failed with " + failed);
        }
    }

    public static String retirement() {
        return Doubts.retirement();
    }

    public static String distrust() {
        return transformer.isBroken() ? "a class was loaded without being rewritten" : Doubts.distrust();
    }

    private static Class<?>[] loadedHookOwners(Instrumentation instrumentation) {
        List<Class<?>> owners = new ArrayList<>();
        for (Class<?> loaded : instrumentation.getAllLoadedClasses()) {
            if (Hook.owners().contains(loaded.getName().replace('.', '/'))) {
                owners.add(loaded);
            }
        }
        return owners.toArray(new Class<?>[0]);
    }

    /** To the boot class path alone. By reflection, since this is compiled for Java 8. */
    private static void exportUnsafe(Instrumentation instrumentation) throws ReflectiveOperationException {
        Object base = Class.class.getMethod("getModule").invoke(Object.class);
        Set<Object> own = Collections.singleton(Class.class.getMethod("getModule").invoke(Reset.class));
        Map<String, Set<Object>> exports = Collections.singletonMap("jdk.internal.misc", own);
        Instrumentation.class
                .getMethod("redefineModule", base.getClass(), Set.class, Map.class, Map.class, Set.class, Map.class)
                .invoke(instrumentation, base, own, exports, Collections.emptyMap(), Collections.emptySet(),
                        Collections.emptyMap());
    }
}
