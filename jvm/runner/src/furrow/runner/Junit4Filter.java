package furrow.runner;

import java.lang.annotation.Annotation;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.experimental.categories.Category;
import org.junit.runner.Description;
import org.junit.runner.manipulation.Filter;

/** Selects JUnit 4 tests by name and by category. */
final class Junit4Filter extends Filter {
    private final Setup setup;
    private final Selection selection;

    /** The selected tests, and the containers that lead to them. */
    private final Set<Description> selected = new HashSet<>();

    Junit4Filter(Setup setup, Selection selection, Description root) {
        this.setup = setup;
        this.selection = selection;
        select(root, Collections.<Class<?>>emptyList());
    }

    @Override
    public boolean shouldRun(Description node) {
        return selected.contains(node);
    }

    @Override
    public String describe() {
        return "the tests that the build selects";
    }

    private boolean select(Description node, List<Class<?>> inherited) {
        List<Class<?>> categories = new ArrayList<>(inherited);
        // Categories came with JUnit 4.8, so the type is not touched unless the build uses them.
        if (!setup.groups.isEmpty() || !setup.excludedGroups.isEmpty()) {
            Annotation own = node.getAnnotation(Category.class);
            if (own != null) {
                Collections.addAll(categories, ((Category) own).value());
            }
        }
        boolean runs = node.getChildren().isEmpty() && selectsTest(node, categories);
        for (Description child : node.getChildren()) {
            runs |= select(child, categories);
        }
        if (runs) {
            selected.add(node);
        }
        return runs;
    }

    private boolean selectsTest(Description test, List<Class<?>> categories) {
        TestName name = TestName.parse(test.getDisplayName(), selection.className);
        return selection.selects(name.className, name.name)
                && (setup.groups.isEmpty() || CategoryExpression.holds(setup.groups.get(0), categories))
                && (setup.excludedGroups.isEmpty() || !CategoryExpression.holds(setup.excludedGroups.get(0), categories));
    }
}
