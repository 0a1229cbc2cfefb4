package org.eclipse.aether.collection;

import java.util.List;
import org.eclipse.aether.graph.Dependency;
import org.eclipse.aether.repository.RemoteRepository;

public final class CollectRequest {
    public CollectRequest(List<Dependency> dependencies, List<Dependency> managed, List<RemoteRepository> from) {}
}
