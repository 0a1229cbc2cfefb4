package org.apache.maven.execution;

public interface ProjectExecutionListener {
    void beforeProjectExecution(ProjectExecutionEvent event);

    void beforeProjectLifecycleExecution(ProjectExecutionEvent event);

    void afterProjectExecutionSuccess(ProjectExecutionEvent event);

    void afterProjectExecutionFailure(ProjectExecutionEvent event);
}
