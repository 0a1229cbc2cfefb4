package furrow.reset;

public final class Reset {
    public static native void remember();
    public static native void endClass();
    public static native void reset();
    public static native String retirement();
    public static native String distrust();
}
