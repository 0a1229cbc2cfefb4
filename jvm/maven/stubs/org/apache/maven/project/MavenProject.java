package org.apache.maven.project;

import java.util.List;
import java.util.Properties;
import java.util.Set;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.model.Dependency;
import org.apache.maven.model.Plugin;
import org.eclipse.aether.repository.RemoteRepository;

public class MavenProject {
    public native String getId();

    public native String getGroupId();

    public native String getArtifactId();

    public native Properties getProperties();

    public native List<String> getCompileSourceRoots();

    public native List<Dependency> getDependencies();

    public native List<Plugin> getBuildPlugins();

    public native Artifact getArtifact();

    public native Set<Artifact> getArtifacts();

    public native List<Artifact> getTestArtifacts();

    public native List<RemoteRepository> getRemoteProjectRepositories();

    public native List<RemoteRepository> getRemotePluginRepositories();
}
