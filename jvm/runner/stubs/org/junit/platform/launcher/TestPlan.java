package org.junit.platform.launcher;

public class TestPlan {
    public native java.util.Optional<TestIdentifier> getParent(TestIdentifier child);
    public native java.util.Set<TestIdentifier> getChildren(TestIdentifier parent);
}
