package org.apache.maven.execution;

import java.util.List;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.project.MavenProject;

public class ProjectExecutionEvent {
    public native MavenProject getProject();

    public native List<MojoExecution> getExecutionPlan();
}
