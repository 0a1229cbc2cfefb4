package org.eclipse.aether.resolution;

import org.eclipse.aether.collection.CollectRequest;
import org.eclipse.aether.graph.DependencyFilter;

public final class DependencyRequest {
    public DependencyRequest(CollectRequest request, DependencyFilter filter) {}
}
