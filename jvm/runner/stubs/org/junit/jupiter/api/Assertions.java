package org.junit.jupiter.api;

public class Assertions {
    public static native void assertEquals(Object expected, Object actual);
    public static native void assertTrue(boolean condition);
}
