package org.junit.runner.notification;

public class Failure {
    public native org.junit.runner.Description getDescription();
    public native Throwable getException();
}
