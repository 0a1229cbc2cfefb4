package shop;

import java.util.HashMap;
import java.util.Map;

/** Prices in cents. */
final class Catalogue {
    private static final Map<String, Integer> PRICES = new HashMap<>(Map.of("spade", 2000, "seeds", 250));

    private Catalogue() {}

    static int priceOf(String item) {
        Integer price = PRICES.get(item);
        if (price == null) {
            throw new IllegalArgumentException("not for sale: " + item);
        }
        return price;
    }

    static void discount(int percent) {
        PRICES.replaceAll((item, price) -> price * (100 - percent) / 100);
    }
}
