package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Locale;
import org.junit.jupiter.api.Test;

class ReceiptTest {
    @Test
    void followsTheLocale() {
        Locale.setDefault(Locale.GERMANY);
        assertEquals("Order 1: 2,50", new Order("seeds").receipt());
    }
}
