package org.junit.platform.engine.discovery;

public class DiscoverySelectors {
    public static native ClassSelector selectClass(Class<?> type);
}
