package furrow.runner;

import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestDescriptor;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.EngineFilter;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TagFilter;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** JUnit 5 and 6, and any other engine of the JUnit Platform. */
final class PlatformProvider implements Provider {
    private final Setup setup;
    private final Events events;

    PlatformProvider(Setup setup, Events events) {
        this.setup = setup;
        this.events = events;
    }

    @Override
    public void run(Class<?> type, Selection selection) {
        LauncherDiscoveryRequestBuilder request = LauncherDiscoveryRequestBuilder.request()
                .selectors(DiscoverySelectors.selectClass(type))
                .configurationParameters(setup.parameters);
        if (!setup.groups.isEmpty()) {
            request.filters(TagFilter.includeTags(setup.groups));
        }
        if (!setup.excludedGroups.isEmpty()) {
            request.filters(TagFilter.excludeTags(setup.excludedGroups));
        }
        if (!setup.engines.isEmpty()) {
            request.filters(EngineFilter.includeEngines(setup.engines));
        }
        if (!setup.excludedEngines.isEmpty()) {
            request.filters(EngineFilter.excludeEngines(setup.excludedEngines));
        }
        if (!selection.isWhole()) {
            request.filters(new MethodFilter(selection));
        }
        PlatformListener listener = new PlatformListener(type.getName(), events);
        // A launcher holds the project's own listeners and engines, so each class gets a new one.
        LauncherFactory.create().execute(request.build(), listener);
        listener.rethrowOwnFailure();
    }

    private static final class MethodFilter implements PostDiscoveryFilter {
        private final Selection selection;

        MethodFilter(Selection selection) {
            this.selection = selection;
        }

        @Override
        public FilterResult apply(TestDescriptor node) {
            TestSource source = node.getSource().orElse(null);
            MethodSource method = source instanceof MethodSource ? (MethodSource) source : null;
            return FilterResult.includedIf(
                    method == null || selection.selects(method.getClassName(), method.getMethodName()));
        }
    }
}
