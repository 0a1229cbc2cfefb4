package org.junit.platform.launcher;

public class TestIdentifier {
    public native String getDisplayName();
    public native String getLegacyReportingName();
    public native boolean isTest();
    public native java.util.Optional<org.junit.platform.engine.TestSource> getSource();
}
