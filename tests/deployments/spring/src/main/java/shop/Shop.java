package shop;

import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.Id;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.data.repository.CrudRepository;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

@SpringBootApplication
@RestController
public class Shop {
    private final Purchases purchases;

    Shop(Purchases purchases) {
        this.purchases = purchases;
    }

    @GetMapping("/buy")
    Purchase buy() {
        return purchases.findById(purchases.save(new Purchase()).id).orElseThrow();
    }

    @GetMapping("/collect")
    void collect() {
        System.gc();
    }

    public static void main(String[] args) {
        SpringApplication.run(Shop.class, args);
    }
}

@Entity
class Purchase {
    @Id @GeneratedValue public Long id;
    public String item = "tea";
}

interface Purchases extends CrudRepository<Purchase, Long> {}
