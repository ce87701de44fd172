import java.util.*;
public class Squares {
  @Override public String toString() {
    List<Integer> squares = new ArrayList<>();
    for (int i = 1; i <= 5; i++) squares.add(i * i);
    return squares.toString();
  }
}