package org.junit.platform.launcher;

public interface TestExecutionListener {
    void testPlanExecutionStarted(TestPlan plan);
    void executionSkipped(TestIdentifier node, String reason);
    void executionStarted(TestIdentifier node);
    void executionFinished(TestIdentifier node, org.junit.platform.engine.TestExecutionResult result);
}
