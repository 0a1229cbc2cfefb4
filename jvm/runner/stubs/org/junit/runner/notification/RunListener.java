package org.junit.runner.notification;

public class RunListener {
    public native void testStarted(org.junit.runner.Description description);
    public native void testFinished(org.junit.runner.Description description);
    public native void testIgnored(org.junit.runner.Description description);
    public native void testFailure(Failure failure);
    public native void testAssumptionFailure(Failure failure);
}
