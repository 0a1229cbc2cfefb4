package org.junit;

public class Assert {
    public static native void assertEquals(Object expected, Object actual);
}
