package org.junit.platform.engine;

public interface TestDescriptor {
    java.util.Optional<TestSource> getSource();
}
