package org.eclipse.aether.artifact;

import java.io.File;

public final class DefaultArtifact implements Artifact {
    public DefaultArtifact(String coordinates) {}

    public native String getGroupId();

    public native String getArtifactId();

    public native String getBaseVersion();

    public native File getFile();
}
