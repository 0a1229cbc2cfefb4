package jdk.internal.misc;

public final class Unsafe {
    public static native Unsafe getUnsafe();
    public native long objectFieldOffset(Class<?> type, String name);
    public native boolean shouldBeInitialized(Class<?> type);
    public native void ensureClassInitialized(Class<?> type);
    public native void throwException(Throwable thrown);
    public native void loadFence();
    public native void storeFence();
    public native Object getReference(Object base, long offset);
    public native void putReference(Object base, long offset, Object value);
    public native boolean getBoolean(Object base, long offset);
    public native void putBoolean(Object base, long offset, boolean value);
    public native byte getByte(Object base, long offset);
    public native void putByte(Object base, long offset, byte value);
    public native short getShort(Object base, long offset);
    public native void putShort(Object base, long offset, short value);
    public native char getChar(Object base, long offset);
    public native void putChar(Object base, long offset, char value);
    public native int getInt(Object base, long offset);
    public native void putInt(Object base, long offset, int value);
    public native long getLong(Object base, long offset);
    public native void putLong(Object base, long offset, long value);
    public native float getFloat(Object base, long offset);
    public native void putFloat(Object base, long offset, float value);
    public native double getDouble(Object base, long offset);
    public native void putDouble(Object base, long offset, double value);
}
