package org.junit.runner;

public abstract class Request {
    public static native Request aClass(Class<?> type);
    public abstract Runner getRunner();
}
