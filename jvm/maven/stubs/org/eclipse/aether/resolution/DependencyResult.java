package org.eclipse.aether.resolution;

import java.util.List;

public final class DependencyResult {
    public native List<ArtifactResult> getArtifactResults();
}
