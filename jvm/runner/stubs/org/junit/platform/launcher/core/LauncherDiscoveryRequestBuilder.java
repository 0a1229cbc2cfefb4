package org.junit.platform.launcher.core;

public class LauncherDiscoveryRequestBuilder {
    public static native LauncherDiscoveryRequestBuilder request();
    public native LauncherDiscoveryRequestBuilder selectors(org.junit.platform.engine.DiscoverySelector... selectors);
    public native LauncherDiscoveryRequestBuilder filters(org.junit.platform.engine.Filter<?>... filters);
    public native LauncherDiscoveryRequestBuilder configurationParameters(java.util.Map<String, String> parameters);
    public native org.junit.platform.launcher.LauncherDiscoveryRequest build();
}
