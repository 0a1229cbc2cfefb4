package furrow.reset;

import java.lang.invoke.MethodHandle;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import jdk.internal.vm.annotation.Hidden;

/**
 * The places where the JDK initializes a class for its caller, which no guard in bytecode sees.
 *
 * <p>Each hook class costs start-up time, so one class serves them all.
 */
final class Triggers extends Hook {
    private static final int FOR_NAME = 0;
    private static final int NAMED_CLASS = 1;
    private static final int NEW_OBJECT = 2;
    private static final int FIELD_ACCESS = 3;
    private static final int HANDLE_CALL = 4;
    private static final int UNSAFE_ENSURE = 5;
    private static final int UNSAFE_ASK = 6;

    private static final String MOCK_MAKERS = "org/mockito/internal/creation/bytebuddy/";

    private final int kind;
    private final int argument;

    private Triggers(int kind, int argument) {
        this.kind = kind;
        this.argument = argument;
    }

    static void addHooks() {
        new Triggers(FOR_NAME, 1).onReturn("java/lang/Class", "forName(Ljava/lang/String;");
        new Triggers(FIELD_ACCESS, 0)
                .onEntry("java/lang/reflect/Field", "getFieldAccessor(", "getOverrideFieldAccessor(");
        new Triggers(HANDLE_CALL, 0).onEntry("java/lang/invoke/DirectMethodHandle", "ensureInitialized()");
        new Triggers(UNSAFE_ENSURE, 1).onReturn("jdk/internal/misc/Unsafe", "ensureClassInitialized(");
        new Triggers(UNSAFE_ASK, 1).onReturn("jdk/internal/misc/Unsafe", "shouldBeInitialized(");
        // Deserialization and Objenesis make objects without calling their own constructors.
        new Triggers(NEW_OBJECT, 0)
                .onReturn("java/lang/reflect/Constructor", "newInstanceWithCaller(")
                .onReturn("org/mockito/internal/util/MockUtil", "createMock(");
        new Triggers(NAMED_CLASS, 0).onEntry("java/io/ObjectStreamClass", "computeDefaultSUID(");
        // Mockito initializes a class before it mocks its statics, but only the first time.
        new Triggers(NAMED_CLASS, 1)
                .onEntry("sun/misc/Unsafe", "allocateInstance(")
                .onEntry(MOCK_MAKERS + "InlineByteBuddyMockMaker", "createStaticMock(", "createConstructionMock(");
    }

    @Hidden
    @Override
    protected Object run(Object result, Object[] arguments) {
        switch (kind) {
            case FOR_NAME:
                if (arguments.length < 3 || (Boolean) arguments[argument]) {
                    Registry.initialize((Class<?>) result);
                }
                break;
            case NAMED_CLASS:
                Registry.initialize((Class<?>) arguments[argument]);
                break;
            case NEW_OBJECT:
                Registry.initialize(result.getClass());
                break;
            case FIELD_ACCESS:
                Registry.initialize(((Field) arguments[argument]).getDeclaringClass());
                break;
            case HANDLE_CALL:
                Object handle = arguments[argument];
                Member member = (Member) Internals.get(handle, directHandleClass(handle), "member");
                Registry.initialize(member.getDeclaringClass());
                break;
            case UNSAFE_ENSURE:
                if (!Initializers.isLeftToJvm((Class<?>) arguments[argument])) {
                    Registry.initialize((Class<?>) arguments[argument]);
                }
                break;
            default:
                ResettableClass entry = Registry.find((Class<?>) arguments[argument]);
                return entry != null && entry.isStale() ? Boolean.TRUE : result;
        }
        return result;
    }

    private static Class<?> directHandleClass(Object handle) {
        Class<?> type = handle.getClass();
        while (type.getSuperclass() != MethodHandle.class) {
            type = type.getSuperclass();
        }
        return type;
    }
}
