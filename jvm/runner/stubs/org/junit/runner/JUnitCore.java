package org.junit.runner;

public class JUnitCore {
    public native void addListener(org.junit.runner.notification.RunListener listener);
    public native Result run(Runner runner);
}
