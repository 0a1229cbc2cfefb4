package org.eclipse.aether.graph;

import org.eclipse.aether.artifact.Artifact;

public final class Dependency {
    public Dependency(Artifact artifact, String scope) {}
}
