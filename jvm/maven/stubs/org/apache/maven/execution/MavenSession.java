package org.apache.maven.execution;

import java.util.List;
import java.util.Properties;
import org.apache.maven.project.MavenProject;
import org.eclipse.aether.RepositorySystemSession;

public class MavenSession {
    public native List<String> getGoals();

    public native List<MavenProject> getProjects();

    public native Properties getUserProperties();

    public native MavenExecutionRequest getRequest();

    public native MavenExecutionResult getResult();

    public native RepositorySystemSession getRepositorySession();
}
