package furrow.runner;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Evaluates Surefire's {@code groups} for JUnit 4, such as {@code com.acme.Slow && !Flaky}. */
final class CategoryExpression {
    private static final Pattern TOKEN = Pattern.compile("&&|\\|\\||[^\\s&|,!()]+|\\S");

    private final String source;
    private final Deque<String> tokens = new ArrayDeque<>();
    private final List<Class<?>> categories;

    private CategoryExpression(String source, List<Class<?>> categories) {
        this.source = source;
        this.categories = categories;
        for (Matcher matcher = TOKEN.matcher(source); matcher.find(); ) {
            tokens.add(matcher.group());
        }
    }

    static boolean holds(String source, List<Class<?>> categories) {
        CategoryExpression expression = new CategoryExpression(source, categories);
        boolean holds = expression.sequence();
        expression.require(expression.tokens.isEmpty());
        return holds;
    }

    /** As in Surefire, operators have no precedence and group from the right. */
    private boolean sequence() {
        boolean first = operand();
        if (take("&&") || take("AND")) {
            return sequence() && first;
        }
        return (take("||") || take("OR") || take(",")) && sequence() || first;
    }

    private boolean operand() {
        if (take("!") || take("NOT")) {
            return !operand();
        }
        if (take("(")) {
            boolean holds = sequence();
            require(take(")"));
            return holds;
        }
        require(!tokens.isEmpty() && Character.isJavaIdentifierStart(tokens.peek().charAt(0)));
        String name = tokens.remove().replaceFirst("\\.class$", "");
        for (Class<?> category : categories) {
            if (category.getName().endsWith(name) || extendsNamed(category, name)) {
                return true;
            }
        }
        return false;
    }

    private static boolean extendsNamed(Class<?> category, String name) {
        try {
            return Class.forName(name, false, category.getClassLoader()).isAssignableFrom(category);
        } catch (ClassNotFoundException onlyASuffix) {
            return false;
        }
    }

    private boolean take(String token) {
        return token.equalsIgnoreCase(tokens.peek()) && tokens.remove() != null;
    }

    private void require(boolean wellFormed) {
        if (!wellFormed) {
            throw new IllegalArgumentException("not a valid expression of categories: " + source);
        }
    }
}
