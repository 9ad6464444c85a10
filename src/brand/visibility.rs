//! Whether artwork can be seen on each theme's background.

/// Artwork is measured after fitting it into a square of this many pixels a side.
pub(super) const SIDE: u32 = 64;

/// A pixel is visible when one of its channels is this far from the background's.
const MIN_CONTRAST: u32 = 48;

/// Red, green, blue and alpha, with the colour multiplied by the alpha.
pub(super) type Pixel = [u8; 4];

/// A colour scheme that logos are shown in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Theme {
    Light,
    Dark,
}

impl Theme {
    /// The name of its table in `brand.toml`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Light => "light",
            Self::Dark => "dark",
        }
    }

    /// The background, as a CSS colour.
    pub fn background(self) -> &'static str {
        match self {
            Self::Light => "white",
            Self::Dark => "#18181b",
        }
    }

    fn shows(self, [red, green, blue, alpha]: Pixel) -> bool {
        let background: [u32; 3] = match self {
            Self::Light => [0xff; 3],
            Self::Dark => [0x18, 0x18, 0x1b],
        };
        // Painting adds the pixel's colour and hides `alpha` of the background.
        std::iter::zip([red, green, blue], background).any(|(added, behind)| {
            let hidden = (behind * u32::from(alpha) + 127) / 255;
            hidden.abs_diff(added.into()) >= MIN_CONTRAST
        })
    }
}

/// What is known of artwork that was accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Artwork {
    on_light: bool,
    on_dark: bool,
}

impl Artwork {
    /// False when the visible pixels are under 25% of the ink and under 5% of the square.
    pub fn visible_on(&self, theme: Theme) -> bool {
        match theme {
            Theme::Light => self.on_light,
            Theme::Dark => self.on_dark,
        }
    }

    /// Measures a thumbnail that fits the square, unless it is blank.
    pub(super) fn measure(thumbnail: &[Pixel]) -> Option<Self> {
        let ink: u32 = thumbnail.iter().map(|&[.., alpha]| u32::from(alpha)).sum();
        let visible_on = |theme: Theme| {
            let enough = ink.div_ceil(255 * 4).min((SIDE * SIDE).div_ceil(20));
            let mut visible = thumbnail.iter().filter(|&&it| it != [0; 4] && theme.shows(it));
            visible.nth(enough as usize - 1).is_some()
        };
        (ink > 0)
            .then(|| Self { on_light: visible_on(Theme::Light), on_dark: visible_on(Theme::Dark) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLACK: Pixel = [0, 0, 0, 255];
    const WHITE: Pixel = [255; 4];

    fn visible_on_white(black: usize, other: Pixel, others: usize) -> bool {
        let pixels = [vec![BLACK; black], vec![other; others]].concat();
        Artwork::measure(&pixels).unwrap().visible_on(Theme::Light)
    }

    #[test]
    fn one_channel_must_differ_by_48_once_painted() {
        assert!(Theme::Light.shows([255, 207, 255, 255]));
        assert!(!Theme::Light.shows([208, 208, 208, 255]));
        assert!(Theme::Dark.shows([0, 0, 0x1b + 48, 255]));
        assert!(!Theme::Dark.shows([0, 0, 0x1b + 47, 255]));
        assert!(Theme::Light.shows([0, 0, 0, 48]));
        assert!(!Theme::Light.shows([0, 0, 0, 47]));
    }

    #[test]
    fn a_quarter_of_the_alpha_weighted_ink_is_enough() {
        assert!(visible_on_white(10, WHITE, 30));
        assert!(!visible_on_white(10, WHITE, 31));
        assert!(visible_on_white(10, [85; 4], 90));
    }

    #[test]
    fn a_twentieth_of_the_square_is_enough() {
        assert!(visible_on_white(205, WHITE, 3000));
        assert!(!visible_on_white(204, WHITE, 3000));
    }

    #[test]
    fn a_blank_has_no_measure() {
        assert_eq!(Artwork::measure(&[[0; 4]; 16]), None);
    }
}
