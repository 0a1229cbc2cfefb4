package org.junit.platform.launcher;

public class TagFilter {
    public static native PostDiscoveryFilter includeTags(java.util.List<String> expressions);
    public static native PostDiscoveryFilter excludeTags(java.util.List<String> expressions);
}
