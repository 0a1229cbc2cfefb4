package furrow.reset;

public final class Observation {
    public static native void beginClass();
    public static native void endClass();
}
