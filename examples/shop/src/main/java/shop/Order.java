package shop;

import java.util.List;

final class Order {
    private static final int TAX_PERCENT = Integer.getInteger("shop.tax", 0);
    private static int lastNumber;

    private final int number = ++lastNumber;
    private final List<String> items;

    Order(String... items) {
        this.items = List.of(items);
    }

    int total() {
        return items.stream().mapToInt(Catalogue::priceOf).sum() * (100 + TAX_PERCENT) / 100;
    }

    String receipt() {
        return String.format("Order %d: %.2f", number, total() / 100.0);
    }
}
