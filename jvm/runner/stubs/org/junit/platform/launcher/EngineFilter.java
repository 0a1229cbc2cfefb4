package org.junit.platform.launcher;

public abstract class EngineFilter implements org.junit.platform.engine.Filter<Object> {
    public static native EngineFilter includeEngines(java.util.List<String> ids);
    public static native EngineFilter excludeEngines(java.util.List<String> ids);
}
